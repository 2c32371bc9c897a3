package main

func (b *bench) samplingFigure() error { return nil }
