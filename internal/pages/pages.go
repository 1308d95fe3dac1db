// Package pages keeps a long-running process from holding the parts of the binary that it never runs.
package pages

// Release lets go of the binary's code and constants, and the process takes back what it uses from
// then on. Starting up runs every package's init, the sandbox's and each Kubernetes API group's too,
// and the kernel maps the neighbours of each page that is touched: most of the binary, for good.
//
// The pages stay in the kernel's cache until it needs the room, so taking one back is cheap.
// A debugger's breakpoints are lost. Release does nothing where it cannot be sure to do no other harm.
func Release() { release() }
