# As in: make fuzz ARGS='--seconds 600 readers sessions'
.PHONY: fuzz

fuzz: $(DEV)
	$(BIN)/pip install --quiet --disable-pip-version-check 'atheris~=3.0'
	$(BIN)/python -m tests.fuzz $(ARGS)
