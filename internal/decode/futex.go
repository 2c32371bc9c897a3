package decode

var futexCalls = []*row{}
