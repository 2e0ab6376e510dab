"""Trees and their ensembles: one format, one predictor and one pruner under two split searches."""
