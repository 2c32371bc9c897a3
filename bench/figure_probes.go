package main

func (b *bench) probesFigure() error { return nil }
