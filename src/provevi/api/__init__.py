"""What provevi can do, as functions. The command line and the web only call and render these."""
