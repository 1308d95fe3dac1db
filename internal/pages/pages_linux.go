package pages

import (
	"debug/elf"
	"os"

	"golang.org/x/sys/unix"
)

func release() {
	binary, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer binary.Close()
	if binary.Type != elf.ET_EXEC {
		return // It was not loaded at the addresses that it names.
	}
	size := uint64(os.Getpagesize())
	for _, segment := range binary.Progs {
		// Only whole pages that cannot have been written, since they come back from the file.
		first, end := (segment.Vaddr+size-1)/size*size, (segment.Vaddr+segment.Filesz)/size*size
		if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_W == 0 && first < end {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(first), uintptr(end-first), unix.MADV_DONTNEED) // Failing costs only the saving.
		}
	}
}
