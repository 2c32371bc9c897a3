package abi

// Native is the interface that this program itself uses.
const Native = I386
