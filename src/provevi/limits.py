"""The limits on input. docs/limits.md says what happens past each, and a test keeps it true."""

KIB, MIB = 1 << 10, 1 << 20

RECORD_BYTES = 128 * MIB
RECORD_VALUES = 5_000_000  # Parsed, each takes up to 100 bytes.
RECORD_DEPTH = 500  # Near the recursion limit, whether a record is read would depend on the caller.
TREE_DEPTH = 100
STREAM_WAITING_BYTES = 32 * MIB
FREE_BYTES = 64 * MIB  # Beyond this, a compressed file may unpack to at most
EXPANSION = 1000  # so many times its packed size.

SETTINGS_BYTES = 4 * MIB
CONFIG_DEPTH = 50
QUERY_CHARACTERS = 1000
BLAMED_BYTES = 16 * MIB
BACKUP_LIST_BYTES = 32 * MIB  # About 400,000 files.
BACKUP_DEPTH = 8
ERASED_SECRETS = 200
SECRETS_FILE_CHARACTERS = 1_000_000
ERASURE_REASON_CHARACTERS = 2000
ACCEPT_CHARACTERS = 1000

OTLP_BYTES = 64 * MIB
OTLP_VALUES = 2_000_000  # An attribute is four to six. A collector's batch is 8,192 spans.
OTLP_ITEMS = 50_000
OTLP_DEPTH = 100  # Protobuf's own limit. It keeps later walks clear of the recursion limit.
OTLP_GZIP_MEMBERS = 16  # Each costs a copy of the rest of the body.
ATTRIBUTE_VALUES = 1_000_000
TRACE_SPANS = 10_000

RECEIVER_HELD_BYTES = 128 * MIB
RECEIVER_HELD_LARGE_BYTES = 96 * MIB
RECEIVER_QUEUE_SECONDS = 2  # An agent that is exiting won't retry, so a burst waits a little.
RECEIVER_UPLOAD_SECONDS = 10

NOTE_SIGNATURES = 100
NOTE_FILE_BYTES = 64 * KIB

BUNDLE_CHAINS = 20_000
BUNDLE_LOGS = 1000
BUNDLE_ANCHORS = 200
BUNDLE_LIST_BYTES = 6 * MIB
BUNDLE_PART_BYTES = 128 * KIB
BUNDLE_INFLATION = 10  # Members are written as they are, but someone may have zipped them again.
BUNDLE_BODY_BYTES = 2 * RECORD_BYTES

BATCH_BYTES = RECORD_BYTES + 16 * MIB  # The largest record has to fit.
BATCH_ENTRIES = 20_000
BATCH_KIN = 1_000_000
HEARTBEAT_BYTES = MIB
FORM_BYTES = 64 * KIB

MEMBER_REQUESTS = 100  # A second, in each lane.
MEMBER_MEGABYTES = 10  # A second.
BURST_SECONDS = 10
MEMBER_OPEN_REQUESTS = 64
MEMBER_HELD_BYTES = 160 * MIB  # The largest batch has to fit.
MEMBER_ASSURED_BYTES = MIB
MEMBER_MACHINES = 1000
MEMBER_SIGN_INS = 50
PRESENT_MACHINES = 50
PRESENT_SESSIONS = 200
GUESSES = 10
GUESS_SECONDS = 6

HUB_HELD_BYTES = 512 * MIB
HUB_QUEUE_SECONDS = 8  # Less than the 10 after which an exporter gives up.
HUB_UPLOAD_SECONDS = 20  # And a second more for each
HUB_UPLOAD_BYTES = 16 * KIB
HUB_STALL_SECONDS = 30  # A download holds a snapshot, which an erasure can't clear.

ANSWER_BYTES = 64 * KIB
HUB_ANSWER_BYTES = 256 * MIB
SPAN_ENTRIES = 1000  # Backends limit the size of a span.

CODE_CHARACTERS = 8000
CODE_LINE_CHARACTERS = 400
PROSE_CHARACTERS = 50_000
PROSE_BRACKETS = 2000  # Each one that isn't closed makes the parser look far ahead.
PROSE_CELLS = 10_000  # A table fills up each short row.
