package perfevent

// crystalRatio is only for Intel PT.
func crystalRatio() (numerator, denominator uint64) { return 0, 0 }
