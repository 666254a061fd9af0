"""What every registration runs on: settings, models, stages and their terms, one `fit` and one `compare`."""
