package main

// With cgo, a C linker puts its own code before Go's.

import "C"
