package decode

var ioctlCalls = []*row{}
