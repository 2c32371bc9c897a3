package decode

var landlockCalls = []*row{}
