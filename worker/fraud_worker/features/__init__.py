"""Entity state and its kernels."""
