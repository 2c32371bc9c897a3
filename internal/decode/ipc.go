package decode

var ipcCalls = []*row{}
