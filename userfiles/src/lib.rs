//! Files and words as people have them: encodings, YAML, near misses, atomic writes.
