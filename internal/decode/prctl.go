package decode

var prctlCalls = []*row{}
