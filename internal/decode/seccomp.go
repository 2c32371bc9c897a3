package decode

var seccompCalls = []*row{}
