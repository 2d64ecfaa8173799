package files

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

func (c *Connector) move(args object) (object, error) {
	from, err := c.find(args["from"].(string), false)
	if err != nil {
		return nil, err
	}
	defer from.dir.release()
	to, err := c.find(args["to"].(string), true)
	if err != nil {
		return nil, err
	}
	defer to.dir.release()
	// An os.Root renames only within itself, by paths whose links it follows.
	err = from.dir.handle(func(fromDir *os.File) error {
		return to.dir.handle(func(toDir *os.File) error {
			return renameNew(int(fromDir.Fd()), from.name, int(toDir.Fd()), to.name)
		})
	})
	switch {
	case errors.Is(err, syscall.EXDEV):
		return nil, fmt.Errorf("%s is on another disk than %s; write a copy and delete the original", to.path, from.path)
	case errors.Is(err, syscall.EINVAL), errors.Is(err, errors.ErrUnsupported):
		return nil, fmt.Errorf("this system cannot move %s without the risk of replacing a file; "+
			"write a copy and delete the original", from.path)
	case err != nil:
		return nil, explain("moving "+from.path+" to "+to.path, err)
	}
	// Both folders have changed, so each is flushed even if the other fails.
	errTo := to.dir.commit()
	errFrom := from.dir.commit()
	if err := errors.Join(errTo, errFrom); err != nil {
		return nil, err
	}
	return object{"path": to.path}, nil
}

func (c *Connector) delete(args object) (object, error) {
	f, err := c.find(args["path"].(string), false)
	if err != nil {
		return nil, err
	}
	defer f.dir.release()
	if err := f.dir.Remove(f.name); err != nil {
		return nil, explain(f.path, err)
	}
	if err := f.dir.commit(); err != nil {
		return nil, err
	}
	return object{"path": f.path}, nil
}
