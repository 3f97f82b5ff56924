"""The learned sampler for arms."""
