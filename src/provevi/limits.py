"""Every limit on the size of input. A hook's payload is limited in `capture/hook_client.py`."""

MIB = 1 << 20

RECORD_BYTES = 128 * MIB  # One line or document; the rest of a longer one is cut.
OTLP_BYTES = 64 * MIB  # One OTLP request, after decompression; a larger one is refused.
SETTINGS_BYTES = 16 * MIB  # An agent's settings file; a larger one is left alone.
BACKUP_LIST_BYTES = 32 * MIB  # A backup's list of its files: about 400,000 of them.
QUERY_CHARACTERS = 1000
STREAM_WAITING_BYTES = 32 * MIB  # Of a stream's lines that can't be placed or written yet.

BUNDLE_CHAINS = 20_000
BUNDLE_LOGS = 1000
BUNDLE_ANCHORS = 200
BUNDLE_LIST_BYTES = 6 * MIB  # The zip's list of its members.
BUNDLE_BODY_BYTES = 2 * RECORD_BYTES
BUNDLE_FREE_BYTES = 64 * MIB  # Beyond this, its bodies may unpack to at most
BUNDLE_EXPANSION = 1000  # so many times their packed size.
