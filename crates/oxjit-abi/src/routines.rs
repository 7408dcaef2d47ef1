//! Every routine that compiled code can call by name. A row reads `NAME = symbol(parameters) -> result, state`.

use crate::{Param, Returns, Routine, State};

macro_rules! declare {
    ($($constant:ident = $symbol:ident($($name:ident: $param:ident),*) -> $returns:ident, $state:ident;)*) => {
        $(pub static $constant: Routine = Routine {
            name: stringify!($symbol),
            params: &[$(Param::$param),*],
            returns: Returns::$returns,
            state: State::$state,
        };)*

        pub static ALL: &[&Routine] = &[$(&$constant),*];

        /// For each routine, a function that takes only a definition of the declared types, and gives its address.
        #[expect(non_camel_case_types, reason = "each parameter's name stands for its type")]
        pub mod address {
            use crate::word;

            $(pub fn $symbol<$($name: word::$param,)* R: word::$returns>(
                definition: unsafe extern "C" fn($($name),*) -> R,
            ) -> usize {
                definition as usize
            })*
        }
    };
}

declare! {
    // Memory.
    ALLOCATE = oxjit_allocate(slot: Slots, bytes: Int, zeroed: Int32) -> NewObject, None;
    HOLD = oxjit_hold(slots: Slots, objects: ReadMemory, count: Int) -> Nothing, None;
    REPLACE = oxjit_replace(slot: Slots, object: KeptObject) -> Nothing, None;
    ADOPT = oxjit_adopt(slot: Slots, object: ReleasedObject) -> Nothing, None;
    RELEASE_SLOTS = oxjit_release_slots(slots: Slots, count: Int) -> Nothing, None;
    RELEASE_LARGE = oxjit_release_large(slots: Slots, count: Int) -> Nothing, None;
    RETAIN = oxjit_retain(object: KeptObject) -> Nothing, None;
    RELEASE = oxjit_release(object: ReleasedObject) -> Nothing, None;
    HAS_MEMORY = oxjit_has_memory(bytes: Int) -> Int, Asks;
    HAS_STACK = oxjit_has_stack() -> Int, Asks;
    COPY_ARRAY = oxjit_copy_array(target: WrittenArray, source: ReadArray, ndim: Int, itemsize: Int) -> Nothing, None;

    // Boolean masks.
    MASK_PACK = oxjit_mask_pack(words: WrittenArray, mask: ReadArray) -> Int, None;
    MASK_POSITIONS = oxjit_mask_positions(out: WrittenArray, words: ReadArray) -> Nothing, None;
    MASK_COMPRESS = oxjit_mask_compress(
        out: WrittenArray, source: ReadArray, words: ReadArray, itemsize: Int
    ) -> Nothing, None;

    // Lists and tables.
    LIST_NEW = oxjit_list_new(words: Int, references: Int) -> NewObject, None;
    OBJECT_NEW = oxjit_object_new(rows: Int) -> NewObject, None;
    IDENTITY = oxjit_identity() -> Int, Asks;
    PREFETCH = oxjit_prefetch(address: Int) -> Nothing, Hints;
    COVER = oxjit_cover(mark: Int) -> Nothing, Hints;
    IDENTITIES = oxjit_identities() -> Int, Asks;
    TRACK = oxjit_track(object: Handle) -> Nothing, None;
    LIST_GROW = oxjit_list_grow(list: GrownList, length: Int) -> Int, None;
    LIST_RESIZE = oxjit_list_resize(list: ChangedList, length: Int) -> Int, None;
    LIST_SHIFT = oxjit_list_shift(list: ChangedList, at: Int, distance: Int) -> Int, None;
    LIST_PERMUTE = oxjit_list_permute(list: ChangedList, order: ReadArray) -> Int, None;
    LIST_SORT = oxjit_list_sort(list: ChangedList, ranks: ReadArray) -> Int, None;
    TABLE_REBUILD = oxjit_table_rebuild(
        slots: ChangedList, hashes: ChangedList, keys: ChangedList, values: ChangedList
    ) -> Int, None;

    // Text.
    TEXT_COMPARE = oxjit_text_compare(a: ReadArray, b: ReadArray) -> Int, None;
    TEXT_FIND = oxjit_text_find(text: ReadArray, part: ReadArray, backwards: Int) -> Int, None;
    BYTES_CONTAIN = oxjit_bytes_contain(bytes: ReadArray, part: ReadArray) -> Int, None;
    TEXT_TEST = oxjit_text_test(text: ReadArray, method: ReadArray) -> Int, None;
    TEXT_CONVERT = oxjit_text_convert(out: WrittenArray, text: ReadArray, method: ReadArray) -> Int, None;
    TEXT_FORMAT = oxjit_text_format(out: WrittenArray, text: ReadArray, spec: ReadArray) -> Int, None;
    TEXT_FORMAT_NUMBER = oxjit_text_format_number(
        out: WrittenArray, kind: Int, bits: Int, spec: ReadArray
    ) -> Int, None;
    TEXT_PARSE_FLOAT = oxjit_text_parse_float(out: WrittenArray, text: ReadArray) -> Int, None;

    // Threads.
    PARALLEL = oxjit_parallel(
        context: WrittenMemory, body: ReadMemory, captured: ReadMemory, chunks: Int
    ) -> Int32, Calls;
    POLL = oxjit_poll(context: WrittenMemory) -> Int32, Calls;
    GET_NUM_THREADS = oxjit_get_num_threads() -> Int, Asks;
    SET_NUM_THREADS = oxjit_set_num_threads(count: Int) -> Int, Settings;
    GET_THREAD_ID = oxjit_get_thread_id() -> Int, Asks;

    // Keeping the iterations of a `prange` from racing.
    PLACES_ARE_SEPARATE = oxjit_places_are_separate(places: ReadMemory, count: Int) -> Int, Asks;
    STRETCHES_SLIDE_APART = oxjit_stretches_slide_apart(pair: ReadMemory) -> Int, None;
    STRETCHES_ARE_APART = oxjit_stretches_are_apart(table: ReadArray, stores: Int) -> Int, None;
    NOTE_RACE = oxjit_note_race(place: Int) -> Nothing, Settings;
    COMBINE = oxjit_combine(array: WrittenArray, rows: ReadArray, started: ReadArray, form: Int) -> Nothing, None;
    COMBINE_ON_FAILURE = oxjit_combine_on_failure(
        array: KeptArray, rows: KeptArray, started: KeptArray, form: Int
    ) -> NewObject, None;
    CALL_OFF = oxjit_call_off(pending: Handle) -> Nothing, None;
    CLAIMS_NEW = oxjit_claims_new() -> NewObject, None;
    CLAIM = oxjit_claim(claims: Handle, address: Int, iteration: Int) -> Int, None;
    DRAW_STREAM_KEY = oxjit_draw_stream_key(key: WrittenMemory) -> Nothing, Random;
    ENTER_STREAM = oxjit_enter_stream(key: ReadMemory, task: Int) -> NewObject, Random;
    LEAVE_STREAM = oxjit_leave_stream(suspended: Handle) -> Nothing, Random;

    // Kernels on the CPU.
    SCHEDULE = oxjit_schedule(
        states: WrittenMemory, exchange: WrittenMemory, threads: Int, kinds: ReadMemory
    ) -> Int, None;
    PLAN_SHADOWS = oxjit_plan_shadows(arrays: WrittenMemory, count: Int) -> Int, None;
    JUDGE_RACE = oxjit_judge_race(other: Int, own: Int, launch: ReadMemory, report: WrittenMemory) -> Int, None;
    POISON = oxjit_poison(memory: WrittenMemory, bytes: Int) -> Nothing, None;
    PRINT_FORMAT = oxjit_print_format(format: ReadMemory, values: ReadMemory) -> Nothing, Output;

    // Arrays on a GPU.
    DEVICE_ALLOCATE = oxjit_device_allocate(bytes: Int, zeroed: Int) -> NewObject, Device;
    DEVICE_READ = oxjit_device_read(host: WrittenMemory, device: ReadMemory, bytes: Int) -> Int, Device;
    DEVICE_WRITE = oxjit_device_write(host: ReadMemory, device: WrittenMemory, bytes: Int) -> Int, Device;
    DEVICE_STREAM = oxjit_device_stream() -> Int, Device;
    DEVICE_LAUNCH = oxjit_device_launch(function: Int, words: ReadMemory, count: Int) -> Int, Device;

    // Sorting and searching.
    SORT = oxjit_sort(array: WrittenArray, ndim: Int, kind: Int, size: Int, stable: Bool) -> Int, None;
    PARTITION = oxjit_partition(array: WrittenArray, ndim: Int, kind: Int, size: Int, ranks: ReadArray) -> Int, None;
    ARGSORT = oxjit_argsort(array: ReadArray, ndim: Int, kind: Int, size: Int, out: WrittenArray) -> Nothing, None;
    ARGPARTITION = oxjit_argpartition(
        array: ReadArray, ndim: Int, kind: Int, size: Int, out: WrittenArray, ranks: ReadArray
    ) -> Nothing, None;
    SEARCHSORTED = oxjit_searchsorted(
        values: ReadArray, ndim: Int, kind: Int, size: Int, sorted: ReadArray, after_equals: Bool, out: WrittenArray
    ) -> Nothing, None;
    MEDIAN = oxjit_median(array: ReadArray, ndim: Int, kind: Int, size: Int, skips_nan: Bool) -> Int, None;
    QUANTILES = oxjit_quantiles(
        array: ReadArray, ndim: Int, kind: Int, size: Int, levels: ReadArray, method: Int, skips_nan: Bool,
        out: WrittenArray
    ) -> Int, None;

    // Linear algebra and Fourier transforms.
    MATRIX_PRODUCT = oxjit_matrix_product(
        is_complex: Int, ndim: Int, a: ReadArray, b: ReadArray, out: WrittenArray, itemsize: Int
    ) -> Int, None;
    VECTOR_PRODUCT = oxjit_vector_product(
        a: ReadArray, vector: ReadArray, out: WrittenArray, itemsize: Int
    ) -> Int, None;
    SOLVE = oxjit_solve(is_complex: Int, ndim: Int, a: ReadArray, b: ReadArray, x: WrittenArray) -> Int, None;
    INVERSE = oxjit_inverse(is_complex: Int, ndim: Int, a: ReadArray, x: WrittenArray) -> Int, None;
    DETERMINANT = oxjit_determinant(is_complex: Int, ndim: Int, a: ReadArray, out: WrittenArray) -> Int, None;
    CHOLESKY = oxjit_cholesky(is_complex: Int, ndim: Int, a: ReadArray, out: WrittenArray) -> Int, None;
    QR = oxjit_qr(is_complex: Int, ndim: Int, a: ReadArray, q: WrittenArray, r: WrittenArray) -> Int, None;
    SVD = oxjit_svd(
        is_complex: Int, ndim: Int, a: ReadArray, u: WrittenArray, s: WrittenArray, vh: WrittenArray
    ) -> Int, None;
    EIG = oxjit_eig(is_complex: Int, ndim: Int, a: ReadArray, values: WrittenArray, vectors: WrittenArray) -> Int, None;
    EIGH = oxjit_eigh(
        is_complex: Int, ndim: Int, a: ReadArray, values: WrittenArray, vectors: WrittenArray
    ) -> Int, None;
    FFT = oxjit_fft(
        kind: Int, ndim: Int, a: ReadArray, out: WrittenArray, axis: Int, n: Int, scale: Float
    ) -> Int, None;

    // Random states.
    RANDOM_FORGET_SEED = oxjit_random_forget_seed(of_python: Bool) -> Nothing, Random;
    NUMPY_SEED = oxjit_numpy_seed(seed: Int) -> Nothing, Random;
    NUMPY_SEED_BY_ARRAY = oxjit_numpy_seed_by_array(key: ReadArray) -> Nothing, Random;
    PYTHON_SEED = oxjit_python_seed(magnitude: Int) -> Nothing, Random;
    BINOMIAL_WORKSPACE = oxjit_binomial_workspace() -> Int, Asks;
    NUMPY_INTERVAL = oxjit_numpy_interval(most: Int, zeros: Int) -> Int, Random;
    NUMPY_INTEGERS = oxjit_numpy_integers(low: Int, most: Int, bits: Int, out: WrittenArray) -> Nothing, Random;

    // The commonest draws of a `Generator`.
    GENERATOR_STANDARD_UNIFORM = oxjit_generator_standard_uniform(generator: Generator) -> Float, None;
    GENERATOR_STANDARD_NORMAL = oxjit_generator_standard_normal(generator: Generator) -> Float, None;
    GENERATOR_STANDARD_EXPONENTIAL = oxjit_generator_standard_exponential(generator: Generator) -> Float, None;
    GENERATOR_FILL_STANDARD_UNIFORM = oxjit_generator_fill_standard_uniform(
        generator: Generator, out: WrittenArray
    ) -> Nothing, None;
    GENERATOR_FILL_STANDARD_NORMAL = oxjit_generator_fill_standard_normal(
        generator: Generator, out: WrittenArray
    ) -> Nothing, None;
    GENERATOR_FILL_STANDARD_EXPONENTIAL = oxjit_generator_fill_standard_exponential(
        generator: Generator, out: WrittenArray
    ) -> Nothing, None;
    GENERATOR_INTEGER = oxjit_generator_integer(generator: Generator, most: Int) -> Int, None;
    GENERATOR_POSITION = oxjit_generator_position(generator: Generator, most: Int) -> Int, None;
    GENERATOR_INTEGERS = oxjit_generator_integers(
        generator: Generator, low: Int, most: Int, bits: Int, out: WrittenArray
    ) -> Nothing, None;

    // The distributions of `np.random`.
    NUMPY_STANDARD_UNIFORM = oxjit_numpy_standard_uniform() -> Float, Random;
    NUMPY_STANDARD_NORMAL = oxjit_numpy_standard_normal() -> Float, Random;
    NUMPY_STANDARD_EXPONENTIAL = oxjit_numpy_standard_exponential() -> Float, Random;
    NUMPY_FILL_STANDARD_UNIFORM = oxjit_numpy_fill_standard_uniform(out: WrittenArray) -> Nothing, Random;
    NUMPY_FILL_STANDARD_NORMAL = oxjit_numpy_fill_standard_normal(out: WrittenArray) -> Nothing, Random;
    NUMPY_FILL_STANDARD_EXPONENTIAL = oxjit_numpy_fill_standard_exponential(out: WrittenArray) -> Nothing, Random;
    NUMPY_STANDARD_GAMMA = oxjit_numpy_standard_gamma(shape: Float) -> Float, Random;
    NUMPY_STANDARD_CAUCHY = oxjit_numpy_standard_cauchy() -> Float, Random;
    NUMPY_STANDARD_T = oxjit_numpy_standard_t(df: Float) -> Float, Random;
    NUMPY_LOGNORMAL = oxjit_numpy_lognormal(mean: Float, sigma: Float) -> Float, Random;
    NUMPY_GAMMA = oxjit_numpy_gamma(shape: Float, scale: Float) -> Float, Random;
    NUMPY_BETA = oxjit_numpy_beta(a: Float, b: Float) -> Float, Random;
    NUMPY_CHISQUARE = oxjit_numpy_chisquare(df: Float) -> Float, Random;
    NUMPY_F = oxjit_numpy_f(above: Float, below: Float) -> Float, Random;
    NUMPY_NONCENTRAL_CHISQUARE = oxjit_numpy_noncentral_chisquare(df: Float, nonc: Float) -> Float, Random;
    NUMPY_NONCENTRAL_F = oxjit_numpy_noncentral_f(above: Float, below: Float, nonc: Float) -> Float, Random;
    NUMPY_PARETO = oxjit_numpy_pareto(a: Float) -> Float, Random;
    NUMPY_WEIBULL = oxjit_numpy_weibull(a: Float) -> Float, Random;
    NUMPY_POWER = oxjit_numpy_power(a: Float) -> Float, Random;
    NUMPY_RAYLEIGH = oxjit_numpy_rayleigh(scale: Float) -> Float, Random;
    NUMPY_LAPLACE = oxjit_numpy_laplace(loc: Float, scale: Float) -> Float, Random;
    NUMPY_GUMBEL = oxjit_numpy_gumbel(loc: Float, scale: Float) -> Float, Random;
    NUMPY_LOGISTIC = oxjit_numpy_logistic(loc: Float, scale: Float) -> Float, Random;
    NUMPY_WALD = oxjit_numpy_wald(mean: Float, scale: Float) -> Float, Random;
    NUMPY_VONMISES = oxjit_numpy_vonmises(mu: Float, kappa: Float) -> Float, Random;
    NUMPY_TRIANGULAR = oxjit_numpy_triangular(left: Float, mode: Float, right: Float) -> Float, Random;
    NUMPY_BINOMIAL = oxjit_numpy_binomial(p: Float, n: Int) -> Int, Random;
    NUMPY_NEGATIVE_BINOMIAL = oxjit_numpy_negative_binomial(n: Float, p: Float) -> Int, Random;
    NUMPY_POISSON = oxjit_numpy_poisson(mean: Float) -> Int, Random;
    NUMPY_GEOMETRIC = oxjit_numpy_geometric(p: Float) -> Int, Random;
    NUMPY_ZIPF = oxjit_numpy_zipf(a: Float) -> Int, Random;
    NUMPY_LOGSERIES = oxjit_numpy_logseries(p: Float) -> Int, Random;
    NUMPY_HYPERGEOMETRIC = oxjit_numpy_hypergeometric(good: Int, bad: Int, sample: Int) -> Int, Random;

    // Those of `random`.
    PYTHON_RANDOM = oxjit_python_random() -> Float, Random;
    PYTHON_BITS = oxjit_python_bits(count: Int) -> Int, Random;
    PYTHON_INTERVAL = oxjit_python_interval(most: Int, zeros: Int) -> Int, Random;
    PYTHON_EXPONENTIAL = oxjit_python_exponential() -> Float, Random;
    PYTHON_GAUSS = oxjit_python_gauss() -> Float, Random;
    PYTHON_NORMAL = oxjit_python_normal() -> Float, Random;
    PYTHON_LOGNORMAL = oxjit_python_lognormal(mu: Float, sigma: Float) -> Float, Random;
    PYTHON_PARETO = oxjit_python_pareto(exponent: Float) -> Float, Random;
    PYTHON_WEIBULL = oxjit_python_weibull(exponent: Float) -> Float, Random;
    PYTHON_GAMMA = oxjit_python_gamma(shape: Float) -> Float, Random;
    PYTHON_VON_MISES = oxjit_python_von_mises(mu: Float, kappa: Float) -> Float, Random;
}
