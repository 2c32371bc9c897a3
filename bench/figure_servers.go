package main

func (b *bench) serversFigure() error { return nil }
