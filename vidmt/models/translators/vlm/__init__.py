"""A vision-language model of the transformers library, prompted to translate."""
