"""The steps that check a layer, an optimizer or a scheduler, for a case that only constructs it or calls it once."""
