//! Matrix products, decompositions and Fourier transforms, as the library calls them.
//!
//! An entry point takes stacks of matrices, which have one rank and agree in all but their last two extents, and returns
//! a [`status::Status`]. Inputs may have any strides and alignment. Outputs are new arrays. A vector comes as a matrix of
//! one column. As in NumPy, decompositions work in double precision.

mod eigen;
mod fourier;
mod product;
mod qr;
mod scratch;
mod singular;
mod small_eigen;
mod stack;
mod status;
mod symmetric_product;
mod systems;
mod vector_product;

/// The address of the entry point with this name.
pub fn symbol_address(name: &str) -> Option<usize> {
    const MODULES: &[fn(&str) -> Option<usize>] = &[
        eigen::address_of,
        fourier::address_of,
        product::address_of,
        qr::address_of,
        singular::address_of,
        systems::address_of,
    ];
    MODULES.iter().find_map(|address_of| address_of(name))
}
