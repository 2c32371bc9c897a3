package main

func (b *bench) reportFigure() error { return nil }
