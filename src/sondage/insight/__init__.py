"""Questions put to fitted models: sensitivity, best settings, inverse prediction, figures and the report."""
