package decode

var bpfCalls = []*row{}
