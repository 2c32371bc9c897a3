// Image packs directory trees, one for each architecture, as an archive in the OCI image layout.
// It needs no daemon and no privilege, and the same trees give the same bytes.
//
//	go run ./packaging/image -name NAME:TAG -entrypoint sysreel amd64=DIR arm64=DIR >image.tar
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	_ "crypto/sha256" // for digest

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func main() {
	name := flag.String("name", "", "the image's `NAME:TAG`")
	entrypoint := flag.String("entrypoint", "", "the `WORDS` of the command that it runs")
	flag.Parse()
	if err := pack(os.Stdout, *name, strings.Fields(*entrypoint), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// layout has the files of the archive, by their names.
type layout map[string][]byte

func (l layout) addBlob(mediaType string, blob []byte) oci.Descriptor {
	sum := digest.FromBytes(blob)
	l[path.Join(oci.ImageBlobsDir, sum.Algorithm().String(), sum.Encoded())] = blob
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(blob))}
}

func encode(document any) []byte {
	text, _ := json.Marshal(document) // The specification's types always encode.
	return text
}

func pack(w io.Writer, name string, entrypoint, trees []string) error {
	if name == "" || len(trees) == 0 {
		return errors.New("usage: image -name NAME:TAG -entrypoint WORDS ARCH=DIR")
	}
	l, version := layout{}, specs.Versioned{SchemaVersion: 2}
	index := oci.Index{Versioned: version, MediaType: oci.MediaTypeImageIndex}
	for _, tree := range trees {
		arch, dir, _ := strings.Cut(tree, "=")
		layer, err := archiveOf(os.DirFS(dir))
		if err != nil {
			return fmt.Errorf("%s: %w", tree, err)
		}
		platform := oci.Platform{OS: "linux", Architecture: arch}
		manifest := l.addBlob(oci.MediaTypeImageManifest, encode(oci.Manifest{
			Versioned: version, MediaType: oci.MediaTypeImageManifest,
			Config: l.addBlob(oci.MediaTypeImageConfig, encode(oci.Image{
				Platform: platform, Config: oci.ImageConfig{Entrypoint: entrypoint, Env: []string{"PATH=/usr/bin"}},
				RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
			})),
			Layers: []oci.Descriptor{l.addBlob(oci.MediaTypeImageLayerGzip, compress(layer))},
		}))
		manifest.Platform = &platform
		index.Manifests = append(index.Manifests, manifest)
	}
	top := l.addBlob(oci.MediaTypeImageIndex, encode(index))
	top.Annotations = map[string]string{oci.AnnotationRefName: name[strings.LastIndexByte(name, ':')+1:], "io.containerd.image.name": name}
	index.Manifests = []oci.Descriptor{top}
	l[oci.ImageIndexFile], l[oci.ImageLayoutFile] = encode(index), encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})

	out := tar.NewWriter(w)
	for _, file := range slices.Sorted(maps.Keys(l)) {
		if err := add(out, file, 0o644, l[file]); err != nil {
			return err
		}
	}
	return out.Close()
}

// add writes a file, or a directory if the name ends with a slash. It belongs to root and has no date.
func add(w *tar.Writer, name string, mode int64, data []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data)), ModTime: time.Unix(0, 0)}); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}

func archiveOf(tree fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			return add(w, name+"/", 0o755, nil)
		}
		info, infoErr := entry.Info()
		data, readErr := fs.ReadFile(tree, name)
		if err := cmp.Or(infoErr, readErr); err != nil {
			return err
		}
		if info.Mode()&0o100 != 0 {
			return add(w, name, 0o755, data)
		}
		return add(w, name, 0o644, data)
	})
	err = cmp.Or(err, w.Close())
	return archive.Bytes(), err
}

func compress(data []byte) []byte {
	// A buffer takes every write.
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}
