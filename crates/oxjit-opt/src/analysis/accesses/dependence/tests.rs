//! Directions and distances between a store and a load, in a nest of two loops.

use super::*;
use crate::analysis::{Provenance, Summaries, accesses_in, defined_in};
use Ordering::{Equal, Greater, Less};

const EXTENT: i64 = 5;

/// For each axis: the factors of `i` and of `j`, and a constant.
type Element = [[i64; 3]; 2];

const I: [i64; 3] = [1, 0, 0];
const J: [i64; 3] = [0, 1, 0];

#[derive(Clone, Copy, Debug)]
enum Nest {
    Square,
    /// `j` stays below `i`.
    Triangle,
}

fn analyse(nest: Nest, stored: Element, loaded: Element) -> Dependence {
    let position = |(name, [of_i, of_j, constant]): (&str, [i64; 3])| {
        format!(
            "%{name}_i = mul %i, {of_i}
             %{name}_j = mul %j, {of_j}
             %{name}_sum = add %{name}_i, %{name}_j
             %{name} = add %{name}_sum, {constant}\n"
        )
    };
    let names = ["to_row", "to_column", "from_row", "from_column"];
    let positions: String = names.into_iter().zip([stored, loaded].concat()).map(position).collect();
    let inner_extent = match nest {
        Nest::Square => EXTENT.to_string(),
        Nest::Triangle => "%i".to_owned(),
    };
    let text = format!(
        "func @f(%a: f64[2d c]) {{
           for (%i < {EXTENT}) {{
             for (%j < {inner_extent}) {{
               {positions}
               %x = load %a, %from_row, %from_column
               store %a, %to_row, %to_column, %x
               yield
             }}
             yield
           }}
           return
         }}"
    );
    let module: Module = text.parse().unwrap();
    let func = &module.funcs[Module::ENTRY];
    let outer = func.regions[func.body].ops[0];
    let mut indices = Vec::new();
    func.walk(func.body, &mut |_, op| {
        if op.kind.is_loop() {
            indices.extend(func.indices(op));
        }
    });
    let summaries = Summaries::of(&module);
    let provenance = Provenance::of(func, &summaries);
    let inside = defined_in(func, func.ops[outer].body());
    let accesses = accesses_in(func, &provenance, &summaries, outer, &inside);
    let iteration = Iteration::new(func, &func.ops[outer], &provenance.owners, &inside, &accesses);
    let [load, store] = &accesses[..] else { panic!("the nest has two accesses, not {accesses:?}") };
    dependence(&Ranges::of(func), &iteration, [store, load], &indices)
}

/// The distances from each iteration that stores an element to each that loads it, found by trying them all.
fn enumerate(nest: Nest, stored: Element, loaded: Element) -> Vec<[i64; 2]> {
    let square = (0..EXTENT).flat_map(|i| (0..EXTENT).map(move |j| [i, j]));
    let iterations = square.filter(|&[i, j]| matches!(nest, Nest::Square) || j < i);
    let at = |element: Element, [i, j]: [i64; 2]| element.map(|[of_i, of_j, constant]| of_i * i + of_j * j + constant);
    let mut distances = Vec::new();
    for first in iterations.clone() {
        let meeting = iterations.clone().filter(|&second| at(stored, first) == at(loaded, second));
        distances.extend(meeting.map(|second| [second[0] - first[0], second[1] - first[1]]));
    }
    distances
}

#[test]
fn shifted_subscripts_have_one_direction_and_its_distances() {
    let cases = [
        ([I, J], [I, J], [Equal, Equal], [0, 0]),
        ([I, [0, 1, 2]], [I, J], [Equal, Less], [0, 2]),
        ([I, J], [[1, 0, 1], J], [Greater, Equal], [-1, 0]),
        // The nest that may not be interchanged.
        ([[1, 0, 1], J], [I, [0, 1, 1]], [Less, Greater], [1, -1]),
        ([[2, 0, 4], J], [[2, 0, 0], J], [Less, Equal], [2, 0]),
    ];
    for (stored, loaded, direction, distances) in cases {
        let found = analyse(Nest::Square, stored, loaded);
        assert_eq!(found.directions, [direction], "{stored:?} {loaded:?}");
        assert_eq!(found.distances, distances.map(Some), "{stored:?} {loaded:?}");
        assert_eq!(found.assumptions, []);
    }
}

#[test]
fn an_index_in_no_subscript_goes_every_way() {
    let found = analyse(Nest::Square, [I, [0, 0, 0]], [I, [0, 0, 0]]);
    assert_eq!(found.directions, [[Equal, Less], [Equal, Equal], [Equal, Greater]]);
    assert_eq!(found.distances, [Some(0), None]);
    assert!(!found.is_carried_at(0) && found.is_carried_at(1));
}

#[test]
fn a_transpose_meets_itself_in_a_square_but_not_in_a_triangle() {
    let found = analyse(Nest::Square, [I, J], [J, I]);
    assert_eq!(found.directions, [[Less, Greater], [Equal, Equal], [Greater, Less]]);
    assert_eq!(found.distances, [None, None]);
    assert!(found.is_carried_at(0) && !found.is_carried_at(1));
    assert!(analyse(Nest::Triangle, [I, J], [J, I]).directions.is_empty());
}

#[test]
fn parity_and_extents_keep_accesses_apart() {
    assert!(analyse(Nest::Square, [[2, 0, 0], J], [[2, 0, 1], J]).directions.is_empty());
    assert!(analyse(Nest::Square, [[1, 0, EXTENT], J], [I, J]).directions.is_empty());
    assert_eq!(analyse(Nest::Square, [[1, 0, EXTENT - 1], J], [I, J]).directions, [[Less, Equal]]);
}

#[test]
fn no_direction_is_missed_and_no_distance_is_wrong() {
    let mut state = 1u64;
    let mut draw = |least: i64, count: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        least + ((state >> 33) % count) as i64
    };
    let mut dependent = 0;
    for nest in [Nest::Square, Nest::Triangle].repeat(200) {
        let [stored, loaded] = [(); 2].map(|()| [(); 2].map(|()| [draw(-1, 4), draw(-1, 4), draw(8, 4)]));
        let found = analyse(nest, stored, loaded);
        let actual = enumerate(nest, stored, loaded);
        dependent += usize::from(!actual.is_empty());
        for distances in actual {
            let case = format!("{nest:?} {stored:?} {loaded:?} meet at {distances:?}, but {found:?}");
            assert!(found.directions.contains(&distances.map(|distance| 0.cmp(&distance)).to_vec()), "{case}");
            let agrees = |(claimed, real): (&Option<i64>, i64)| claimed.is_none_or(|claimed| claimed == real);
            assert!(found.distances.iter().zip(distances).all(agrees), "{case}");
        }
    }
    assert!(dependent > 100, "{dependent}");
}
