from provevi.model.launches import Launch, Run


def prepare(run: Run) -> Launch:
    return Launch()
