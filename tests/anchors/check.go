// A second opinion on provevi's bytes: Go's x/mod checks every signature and does all the hashing.
//
//	check KEY inclusion PROOF_FILE HEADER_FILE
//	check KEY consistency OLD_CHECKPOINT_FILE WITNESS_REQUEST_FILE
package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func main() {
	key := must(note.NewVerifier(os.Args[1]))
	first, second := must(os.ReadFile(os.Args[3])), must(os.ReadFile(os.Args[4]))
	if os.Args[2] == "inclusion" {
		index, path, tree := proof(key, "c2sp.org/tlog-proof@v1\nindex ", string(first))
		check(tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash(second)))
	} else {
		old := checkpoint(key, string(first))
		size, path, tree := proof(key, "old ", string(second))
		if size != old.N {
			check(errors.New("the proof starts from another size"))
		}
		check(tlog.CheckTree(path, tree.N, tree.Hash, old.N, old.Hash))
	}
	fmt.Println("ok")
}

// Both formats are a lead, a number, a hash on each line, an empty line and a checkpoint.
func proof(key note.Verifier, lead, text string) (int64, []tlog.Hash, tlog.Tree) {
	if !strings.HasPrefix(text, lead) {
		check(fmt.Errorf("it doesn't start with %q", lead))
	}
	head, signed, _ := strings.Cut(text[len(lead):], "\n\n")
	lines := strings.Split(head, "\n")
	var path []tlog.Hash
	for _, line := range lines[1:] {
		path = append(path, must(tlog.ParseHash(line)))
	}
	return must(strconv.ParseInt(lines[0], 10, 62)), path, checkpoint(key, signed)
}

func checkpoint(key note.Verifier, signed string) tlog.Tree {
	lines := strings.Split(must(note.Open([]byte(signed), note.VerifierList(key))).Text, "\n")
	if len(lines) != 4 || lines[0] != key.Name() {
		check(errors.New("it isn't a checkpoint of this key's log"))
	}
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 62)), Hash: must(tlog.ParseHash(lines[2]))}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}
