"""The science of Penchant: pandas or Polars frames in, immutable fitted objects out."""
