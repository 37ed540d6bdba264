//! The dictionary, transliteration, and 1C values to API objects and back.
