"""The prompt study: which methods find the planted sentence that a prompted language model's answer rests on."""
