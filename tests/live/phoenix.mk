# The live tests and the benchmark share one Phoenix, whose version is in benchmarks/peers.py.
.PHONY: phoenix

phoenix: $(DEV)
	@$(BIN)/python -m benchmarks.peers arize-phoenix
