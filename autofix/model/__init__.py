"""The frozen records that the stages pass on."""
