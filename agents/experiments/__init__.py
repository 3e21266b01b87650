"""Many runs: sweeps, reports, figures and TensorBoard."""
