/* What the generated C of a module and of a library both use. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint32_t (*entry_t)(void *, const uint64_t *, uint64_t *);

/* One compiled signature: for each level of processor its entry, and the number of its first site. */
typedef struct {
    entry_t entries[3];
    uint64_t first_sites[3];
} version_t;

/* A site's number, and then the values of its message. */
typedef uint64_t failure_t[33];
#define INTERRUPTED UINT64_MAX

size_t oxjit_export_level(void);
void oxjit_export_start(bool (*should_stop)(void));
bool oxjit_export_run(entry_t entry, const uint64_t *args, uint64_t *results, failure_t failure);
void oxjit_export_retain(void *owner);
void oxjit_export_release(void *owner);
size_t oxjit_export_length(void *list);
const uint64_t *oxjit_export_item(void *list, size_t at);

static size_t level;

/* An odd owner is not counted. This one stands for the constants. */
__attribute__((visibility("hidden"), aligned(2), used)) char oxjit_constants[2];

static inline bool run(const version_t *version, const uint64_t *args, uint64_t *results, failure_t failure) {
    if (oxjit_export_run(version->entries[level], args, results, failure)) return true;
    if (failure[0] != INTERRUPTED) failure[0] += version->first_sites[level];
    return false;
}

/* A number is in the low bytes of its word. */
#define PUT(word, type, value) ((word) = 0, memcpy(&(word), &(type){value}, sizeof(type)))
#define GET(type, word) (*(type *)memcpy(&(type){0}, &(word), sizeof(type)))

/* `geometry` has the extents and then the strides. `layout` is 'C', 'F', or 'A' for any. */
static inline bool has_layout(const int64_t *geometry, int ndim, int64_t itemsize, char layout) {
    bool fits = true;
    for (int step = 0; step < ndim && layout != 'A'; step++) {
        int axis = layout == 'F' ? step : ndim - 1 - step;
        if (geometry[axis] == 0) return true;
        fits &= geometry[axis] == 1 || geometry[ndim + axis] == itemsize;
        itemsize *= geometry[axis];
    }
    return fits;
}
