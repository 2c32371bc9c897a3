package decode

var fcntlCalls = []*row{}
