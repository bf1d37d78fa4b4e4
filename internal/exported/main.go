// Command exported prints a line for each thing that the named packages export. A release
// that loses or changes a line may break a program; one that adds a line does not.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, fmt.Errorf("compiling %s: %w", path, err)
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	for _, path := range os.Args[1:] {
		pkg, err := compiled.Import(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			describe(pkg.Name()+"."+name, pkg.Scope().Lookup(name))
		}
	}
}

func describe(name string, object types.Object) {
	if !object.Exported() {
		return
	}
	switch object := object.(type) {
	case *types.Const:
		if _, isEnum := object.Type().(*types.Named); isEnum && !strings.HasPrefix(object.Name(), "Default") {
			fmt.Println(name, "const", text(object.Type()), "=", object.Val().ExactString())
		} else { // a limit or a version may rise
			fmt.Println(name, "const", text(object.Type()))
		}
	case *types.TypeName:
		describeType(name, object.Type())
	default:
		fmt.Println(name, text(object.Type()))
	}
}

func describeType(name string, t types.Type) {
	if s, isStruct := t.Underlying().(*types.Struct); isStruct {
		fmt.Println(name, "type struct")
		for field := range s.Fields() {
			describe(name+"."+field.Name(), field)
		}
	} else {
		fmt.Println(name, "type", text(t.Underlying())) // so an interface may not gain a method
	}
	if types.Comparable(t) {
		fmt.Println(name, "is comparable")
	}
	for receiver, t := range map[string]types.Type{name: t, "(*" + name + ")": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			describe(receiver+"."+method.Obj().Name(), method.Obj())
		}
	}
}

// text leaves out the names of a function's parameters, which may change.
func text(t types.Type) string {
	f, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(vars *types.Tuple) string {
		var all []string
		for v := range vars.Variables() {
			all = append(all, text(v.Type()))
		}
		return strings.Join(all, ", ")
	}
	params := list(f.Params())
	if f.Variadic() {
		params += "..."
	}
	return fmt.Sprintf("func(%s) (%s)", params, list(f.Results()))
}
