package decode

var networkCalls = []*row{}
