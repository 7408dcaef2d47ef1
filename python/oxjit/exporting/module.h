/* Turns Python's values into words and back, for an exported module. */

#define Py_LIMITED_API 0x030b0000
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <Python.h>
#include <fenv.h>
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include "core.h"

/* The names that the module's own Python source defines. */
static PyObject *support;

static bool should_stop(void) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool stops = PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return stops;
}

static PyObject *fail(const failure_t failure) {
    if (failure[0] == INTERRUPTED) return NULL; /* The signal's handler has raised. */
    PyObject *words = PyBytes_FromStringAndSize((const char *)failure, sizeof(failure_t));
    Py_XDECREF(PyObject_CallFunction(PyDict_GetItemString(support, "fail"), "N", words));
    return NULL;
}

/* Each `take` says whether the object fits, and leaves no exception. */

static inline bool take_array(PyObject *object, int type, int ndim, char layout, bool is_written, uint64_t *words) {
    PyArrayObject *array = (PyArrayObject *)object;
    /* A subclass such as a masked array holds more than its elements. */
    if (!PyArray_CheckExact(object) && !PyObject_TypeCheck(object, (PyTypeObject *)PyDict_GetItemString(support, "memmap")))
        return false;
    if (PyArray_NDIM(array) != ndim || !PyArray_ISNOTSWAPPED(array)) return false;
    if (PyArray_TYPE(array) != type && !PyArray_EquivTypenums(PyArray_TYPE(array), type)) return false;
    if (is_written && !PyArray_ISWRITEABLE(array)) return false;
    words[0] = (uintptr_t)object | 1;
    words[1] = (uintptr_t)PyArray_DATA(array);
    for (int axis = 0; axis < ndim; axis++) {
        words[2 + axis] = PyArray_DIM(array, axis);
        words[2 + ndim + axis] = PyArray_STRIDE(array, axis);
    }
    return layout == 'A' || PyArray_CHKFLAGS(array, layout == 'C' ? NPY_ARRAY_C_CONTIGUOUS : NPY_ARRAY_F_CONTIGUOUS);
}

static inline bool has_not_raised(void) {
    if (!PyErr_Occurred()) return true;
    PyErr_Clear();
    return false;
}

static inline bool take_bool(PyObject *object, uint64_t *words) {
    return (PyBool_Check(object) || PyArray_IsScalar(object, Bool)) && (words[0] = PyObject_IsTrue(object), true);
}

static inline bool take_int(PyObject *object, int64_t least, int64_t most, uint64_t *words) {
    int64_t number = PyLong_AsLongLong(object);
    words[0] = number;
    return (number != -1 || has_not_raised()) && least <= number && number <= most;
}

static inline bool take_uint64(PyObject *object, uint64_t *words) {
    PyObject *number = PyNumber_Index(object);
    words[0] = number ? PyLong_AsUnsignedLongLong(number) : 0;
    Py_XDECREF(number);
    return has_not_raised();
}

static inline void put_float(double number, bool is_single, uint64_t *word) {
    is_single ? PUT(*word, float, number) : PUT(*word, double, number);
}

static inline bool is_real(PyObject *object) {
    return PyFloat_Check(object) || PyLong_Check(object) || PyArray_IsScalar(object, Integer) || PyArray_IsScalar(object, Floating);
}

static inline bool take_float(PyObject *object, bool is_single, uint64_t *words) {
    if (!is_real(object)) return false;
    double number = PyFloat_AsDouble(object);
    put_float(number, is_single, words);
    return number != -1 || has_not_raised();
}

static inline bool take_complex(PyObject *object, bool is_single, uint64_t *words) {
    if (!is_real(object) && !PyComplex_Check(object) && !PyArray_IsScalar(object, ComplexFloating)) return false;
    PyObject *number = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, object, NULL);
    if (!number) return has_not_raised();
    put_float(PyComplex_RealAsDouble(number), is_single, words);
    put_float(PyComplex_ImagAsDouble(number), is_single, words + 1);
    Py_DECREF(number);
    return true;
}

static inline bool is_tuple(PyObject *object, Py_ssize_t length) {
    return PyTuple_Check(object) && PyTuple_Size(object) == length;
}

/* The words of the variants that are not held must be zero. */
static inline bool take_tag(uint64_t tag, size_t count, uint64_t *words) {
    memset(words, 0, count * sizeof *words);
    words[0] = tag;
    return !PyErr_Occurred();
}

/* It gives a new reference, and is the one that may leave an exception. */
static inline PyObject *take_converted(int conversion, PyObject *object) {
    return PyObject_CallFunction(PyDict_GetItemString(support, "take_converted"), "iO", conversion, object);
}

static inline PyObject *give_converted(int conversion, PyObject *plain) {
    return PyObject_CallFunction(PyDict_GetItemString(support, "give_converted"), "iN", conversion, plain);
}

static inline PyObject *give_list(void *list, PyObject *(*give_item)(const uint64_t *)) {
    PyObject *items = PyList_New(oxjit_export_length(list));
    for (Py_ssize_t at = 0; items && at < PyList_Size(items); at++) {
        PyObject *item = give_item(oxjit_export_item(list, at));
        if (!item || PyList_SetItem(items, at, item) != 0) Py_CLEAR(items);
    }
    return items;
}

static void release_owner(PyObject *capsule) { oxjit_export_release(PyCapsule_GetPointer(capsule, NULL)); }

static inline PyObject *give_array(int type, int ndim, bool is_writable, const uint64_t *words) {
    bool is_constant = words[0] == (uintptr_t)&oxjit_constants[1], is_counted = words[0] && !(words[0] & 1);
    PyObject *base = is_counted                 ? PyCapsule_New((void *)words[0], NULL, release_owner)
                     : is_constant || !words[0] ? Py_NewRef(Py_None)
                                                : Py_NewRef((PyObject *)(words[0] - 1));
    if (!base) return NULL;
    oxjit_export_retain((void *)words[0]);
    npy_intp *geometry = (npy_intp *)words + 2;
    int flags = is_writable ? NPY_ARRAY_WRITEABLE : 0;
    PyObject *array = PyArray_New(&PyArray_Type, ndim, geometry, type, geometry + ndim, (void *)words[1], 0, flags, NULL);
    if (!array) return Py_DECREF(base), NULL;
    if (PyArray_SetBaseObject((PyArrayObject *)array, base) != 0) Py_CLEAR(array);
    if (!array || words[0]) return array;
    PyObject *copy = PyArray_NewCopy((PyArrayObject *)array, NPY_KEEPORDER);
    Py_DECREF(array);
    return copy;
}

/* Makes a call that has keywords, or leaves parameters to their defaults, with one argument for each parameter. */
static inline PyObject *call_bound(int function, PyObject *const *args, Py_ssize_t count, PyObject *names) {
    Py_ssize_t total = count + (names ? PyTuple_Size(names) : 0);
    PyObject *values = PyTuple_New(total);
    for (Py_ssize_t at = 0; values && at < total; at++) PyTuple_SetItem(values, at, Py_NewRef(args[at]));
    return PyObject_CallFunction(PyDict_GetItemString(support, "call_bound"), "iNO", function, values, names ? names : Py_None);
}

static inline PyObject *refuse(int function, PyObject *const *args, Py_ssize_t count) {
    PyObject *values = PyTuple_New(count);
    for (Py_ssize_t at = 0; values && at < count; at++) PyTuple_SetItem(values, at, Py_NewRef(args[at]));
    return PyObject_CallFunction(PyDict_GetItemString(support, "refuse"), "iN", function, values);
}

#define MAX_OPERANDS 32
#define MAX_CORE_DIMENSIONS 8

typedef struct {
    int64_t itemsize;
    /* Where NumPy puts each of its core extents among those of all the operands. */
    int core_count, cores[MAX_CORE_DIMENSIONS];
} operand_t;

/* The compiled loop takes each operand with one outer axis. It has a version for contiguous ones, and one for any. */
typedef struct {
    const version_t *versions[2];
    int operand_count;
    operand_t operands[MAX_OPERANDS];
} loop_t;

static inline void inner_loop(char **data, const npy_intp *extents, const npy_intp *strides, void *given) {
    const loop_t *loop = given;
    const npy_intp *core_strides = strides + loop->operand_count;
    uint64_t words[(4 + 2 * MAX_CORE_DIMENSIONS) * MAX_OPERANDS], *next = words, none[1];
    bool has_gaps = false;
    for (int at = 0; at < loop->operand_count; at++) {
        const operand_t *operand = &loop->operands[at];
        int ndim = 1 + operand->core_count;
        *next++ = 1, *next++ = (uintptr_t)data[at];
        for (int axis = 0; axis < ndim; axis++) {
            next[axis] = extents[axis ? 1 + operand->cores[axis - 1] : 0];
            next[ndim + axis] = axis ? *core_strides++ : strides[at];
        }
        has_gaps |= !has_layout((int64_t *)next, ndim, operand->itemsize, 'C');
        next += 2 * ndim;
    }
    failure_t failure;
    if (!run(loop->versions[has_gaps], words, none, failure)) {
        PyGILState_STATE state = PyGILState_Ensure();
        if (!PyErr_Occurred()) fail(failure);
        PyGILState_Release(state);
    }
    /* Vector code also computes what it then discards. */
    feclearexcept(FE_ALL_EXCEPT);
}

typedef struct {
    const char *name, *doc, *layout;
    int inputs, outputs, identity, count;
    PyUFuncGenericFunction *functions;
    /* A gufunc has a second run of loops, which zero the outputs first. */
    void **loops;
    char *types;
} ufunc_t;

static inline PyObject *new_ufunc(ufunc_t of, void **loops) {
    PyObject *ufunc = PyUFunc_FromFuncAndDataAndSignature(of.functions, loops, of.types, of.count, of.inputs, of.outputs,
                                                          of.identity, of.name, of.doc, 0, of.layout);
    /* A kernel may read an output, and may store to it before it has read all of an input that is the same array. */
    for (int at = of.inputs; ufunc && of.layout && at < of.inputs + of.outputs; at++)
        ((PyUFuncObject *)ufunc)->op_flags[at] = NPY_ITER_READWRITE | NPY_ITER_UPDATEIFCOPY | NPY_ITER_ALIGNED |
                                                 NPY_ITER_ALLOCATE | NPY_ITER_NO_BROADCAST | NPY_ITER_NO_SUBTYPE;
    return ufunc;
}

static inline int add_ufunc(PyObject *module, ufunc_t of) {
    PyObject *ufunc = new_ufunc(of, of.loops);
    if (ufunc && of.layout)
        ufunc = PyObject_CallFunction(PyDict_GetItemString(support, "gufunc"), "NN", ufunc, new_ufunc(of, of.loops + of.count));
    int status = PyModule_AddObjectRef(module, of.name, ufunc);
    Py_XDECREF(ufunc);
    return status;
}

static int start_module(PyObject *module, const char *source) {
    if (_import_array() < 0 || _import_umath() < 0) return -1;
    oxjit_export_start(should_stop);
    PyObject *code = Py_CompileString(source, "<exported>", Py_file_input);
    support = code ? Py_BuildValue("{sOsO}", "__builtins__", PyEval_GetBuiltins(), "exported", module) : NULL;
    PyObject *outcome = support ? PyEval_EvalCode(code, support, support) : NULL;
    Py_XDECREF(code);
    Py_XDECREF(outcome);
    return outcome ? 0 : -1;
}
