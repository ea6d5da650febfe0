"""Which part of a context a prompted model's answer rests on, judged on facts that were planted there."""
