package main

func (b *bench) reelFigure() error { return nil }
