"""An agent against the solver: suites, mistake rates, reviews, accuracy and `exploit`."""
