package decode

var perfCalls = []*row{}
