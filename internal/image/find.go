package image

import (
	"context"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// goArchitectures translates Hetzner's words.
var goArchitectures = map[string]string{"x86": "amd64", "arm": "arm64"}

// Self is the image of the running binary.
func Self() (*Image, error) {
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	for architecture, goarch := range goArchitectures {
		if goarch == runtime.GOARCH {
			return open(path, architecture, "")
		}
	}
	return nil, fmt.Errorf("no server has the architecture %s", runtime.GOARCH)
}

// Find returns the image for servers of an architecture, "x86" or "arm". It takes
// the running binary if that fits, else lotse-linux-<arch> beside it, else it
// compiles the source, and says so on progress.
func Find(ctx context.Context, architecture string, progress io.Writer) (*Image, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := search{executable: executable, sourceHints: sourceHints(executable), progress: progress}
	if info, ok := debug.ReadBuildInfo(); ok {
		s.version = info.Main.Version
	}
	return s.find(ctx, architecture)
}

// search is what is known of the running binary.
type search struct {
	executable string
	version    string
	// sourceHints are folders in or below which the source may be.
	sourceHints []string
	progress    io.Writer
}

func (s search) find(ctx context.Context, architecture string) (*Image, error) {
	goarch, ok := goArchitectures[architecture]
	if !ok {
		return nil, fmt.Errorf("lotse does not run on the architecture %q", architecture)
	}
	// macOS and Windows name the link that a program was started by, and the agent lies beside its target.
	if target, err := filepath.EvalSymlinks(s.executable); err == nil {
		s.executable = target
	}
	beside := filepath.Join(filepath.Dir(s.executable), "lotse-linux-"+goarch)
	var reasons []string
	for _, source := range []func() (*Image, error){
		func() (*Image, error) { return open(s.executable, architecture, "") },
		func() (*Image, error) { return open(beside, architecture, s.version) },
		func() (*Image, error) { return s.compile(ctx, architecture) },
	} {
		image, err := source()
		if err == nil {
			return image, nil
		}
		reasons = append(reasons, err.Error())
	}
	return nil, fmt.Errorf("the agent needs a static linux/%s build of lotse, and there is none:\n  %s\n"+
		"Copy lotse-linux-%[1]s from the archive that this lotse came in, or run `make install AGENTS=%[1]s` in the source, "+
		"or name a registry image in versions.agentImage", goarch, strings.Join(reasons, "\n  "))
}

// open checks a binary and keeps it open, so that a rebuild cannot change it
// between its tag and its upload. An empty version admits any.
func open(path, architecture, version string) (*Image, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist", path)
	} else if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = checkFit(file, goArchitectures[architecture], version)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return New(io.NewSectionReader(file, 0, info.Size()), architecture)
}

// checkFit explains why a binary cannot run alone in a Linux image, or returns nil.
func checkFit(binary io.ReaderAt, goarch, version string) error {
	info, err := buildinfo.Read(binary)
	if err != nil || info.Main.Path != module {
		return errors.New("is not a build of lotse")
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if platform := settings["GOOS"] + "/" + settings["GOARCH"]; platform != "linux/"+goarch {
		return fmt.Errorf("is for %s", platform)
	}
	executable, err := elf.NewFile(binary)
	if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	if slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("is dynamically linked")
	}
	if isStamped(version) && isStamped(info.Main.Version) && version != info.Main.Version {
		return fmt.Errorf("is version %s, and this lotse is %s", info.Main.Version, version)
	}
	return nil
}

func isStamped(version string) bool { return version != "" && version != "(devel)" }
