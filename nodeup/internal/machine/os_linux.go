package machine

import (
	"errors"
	"syscall"
)

func readOnly(dir string) bool {
	const writable = 2
	return errors.Is(syscall.Access(dir, writable), syscall.EROFS)
}
