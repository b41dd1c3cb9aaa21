package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/cuboid-db/cuboid/internal/workload"
	"github.com/cuboid-db/cuboid/testdata/workloads"
)

// A script is what a run reads from a workload's folder.
type script struct {
	files      fs.FS
	folder     string
	cube       definition
	queryFiles []queryFile
	extras     map[string]string
}

type queryFile struct {
	name    string
	queries []workload.Query
}

// readScript takes a plain name for a built-in workload, if there is one, and anything else for a folder.
func readScript(nameOrPath, cubeFile string, queryFiles []string) (*script, error) {
	s := &script{files: workloads.FS, folder: nameOrPath}
	if !s.holds("data.sql") {
		dir, err := filepath.Abs(nameOrPath)
		if err != nil {
			return nil, err
		}
		if _, err := os.Stat(dir); err != nil {
			return nil, fmt.Errorf("the workload must be a folder, or the name of one in testdata/workloads: %w", err)
		}
		s.files, s.folder = os.DirFS(filepath.Dir(dir)), filepath.Base(dir)
	}
	text, err := workload.ReadStatement(s.locate(cubeFile))
	if err != nil {
		return nil, err
	}
	if s.cube, err = parseDefinition(text); err != nil {
		return nil, fmt.Errorf("%s: %w", cubeFile, err)
	}
	if s.extras, err = s.statements("extras.sql"); err != nil {
		return nil, err
	}
	return s, s.readQueryFiles(queryFiles)
}

func (s *script) holds(file string) bool {
	_, err := fs.Stat(s.files, path.Join(s.folder, file))
	return err == nil
}

// locate looks for a file in the workload's folder, and otherwise takes its name for a path.
func (s *script) locate(file string) (fs.FS, string) {
	if s.holds(file) {
		return s.files, path.Join(s.folder, file)
	}
	return os.DirFS(filepath.Dir(file)), filepath.Base(file)
}

func (s *script) readQueryFiles(names []string) error {
	if len(names) == 0 {
		names = slices.DeleteFunc([]string{"dashboard.sql", "report.sql"}, func(name string) bool { return !s.holds(name) })
	}
	for _, name := range names {
		queries, err := workload.ReadQueries(s.locate(name))
		if err != nil {
			return err
		}
		for _, q := range s.queries() {
			if slices.ContainsFunc(queries, func(other workload.Query) bool { return other.Name == q.Name }) {
				return fmt.Errorf("%s: an earlier file has a query named %q too", name, q.Name)
			}
		}
		s.queryFiles = append(s.queryFiles, queryFile{name, queries})
	}
	return nil
}

// queries returns those of all files.
func (s *script) queries() (all []workload.Query) {
	for _, file := range s.queryFiles {
		all = append(all, file.queries...)
	}
	return all
}

// dashboard returns the queries of the first file.
func (s *script) dashboard() []workload.Query { return s.queryFiles[0].queries }

// statements returns a file's statements by name, or none if the workload has no such file.
func (s *script) statements(file string) (map[string]string, error) {
	byName := map[string]string{}
	if !s.holds(file) {
		return byName, nil
	}
	queries, err := workload.ReadQueries(s.locate(file))
	for _, q := range queries {
		byName[q.Name] = q.SQL
	}
	return byName, err
}

// A definition is a CREATE CUBE, taken apart.
type definition struct {
	name, options, query string
}

var createCube = regexp.MustCompile(`(?is)\bCREATE\s+(?:OR\s+REPLACE\s+)?CUBE\s+(\S+)\s+(?:WITH\s*\((.*?)\)\s*)?AS\s+(.*)`)

func parseDefinition(text string) (definition, error) {
	match := createCube.FindStringSubmatch(text)
	if match == nil {
		return definition{}, errors.New("it holds no CREATE CUBE")
	}
	return definition{match[1], match[2], match[3]}, nil
}

func (d definition) with(option string) definition {
	if d.options != "" {
		option += ", " + d.options
	}
	d.options = option
	return d
}

// String leaves out the word CREATE.
func (d definition) String() string {
	if d.options == "" {
		return fmt.Sprintf("CUBE %s AS %s", d.name, d.query)
	}
	return fmt.Sprintf("CUBE %s WITH (%s) AS %s", d.name, d.options, d.query)
}
