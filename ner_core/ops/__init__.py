"""Operations on ragged batches. Each has a CPU kernel, a Triton kernel or a portable torch implementation."""
