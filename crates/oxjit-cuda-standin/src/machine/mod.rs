//! Runs a launch. Blocks run one after another and the threads of a block take turns, both in a seeded order.

mod block;
mod print;
mod sectors;
mod spaces;
mod thread;
mod warp;

use crate::driver::{Driver, Kernel};
use crate::error::Outcome;
use crate::order::Stamp;
use block::Block;
use sectors::Sectors;
use spaces::Global;

pub struct Launch {
    pub kernel: Kernel,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
    /// Whether all blocks are alive at once.
    pub cooperative: bool,
    pub seed: u64,
    /// The bytes of local memory that a thread's calls may reach.
    pub stack: usize,
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((u128::from(self.0) * u128::from(bound)) >> 64) as u64
    }
}

/// What the blocks of a launch share.
struct Machine<'a> {
    launch: &'a Launch,
    global: Global<'a>,
    random: Random,
    instructions: u64,
    step_limit: u64,
    sectors: Option<Sectors>,
}

pub fn volume(shape: [u32; 3]) -> u64 {
    shape.iter().map(|&extent| u64::from(extent)).product()
}

fn coordinates(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Machine<'_> {
    fn run(&mut self) -> Outcome {
        let blocks = volume(self.launch.grid);
        if self.launch.cooperative {
            let mut live: Vec<Block> = (0..blocks).map(|_| Block::new(self.launch)).collect();
            (0..).zip(&mut live).for_each(|(index, block)| block.start(self.launch, index));
            while !live.is_empty() {
                let turn = self.random.below(live.len() as u64) as usize;
                if !live[turn].round(self)? {
                    live.swap_remove(turn);
                }
            }
            return Ok(());
        }
        // Striding by a prime that is greater than any extent visits every block once.
        const STRIDE: u64 = (1 << 61) - 1;
        let (mut block, mut index) = (Block::new(self.launch), self.random.below(blocks));
        for _ in 0..blocks {
            block.start(self.launch, index);
            while block.round(self)? {}
            index = (index + STRIDE) % blocks;
        }
        Ok(())
    }
}

impl Launch {
    pub fn run(&self, driver: &mut Driver, stamp: &Stamp) -> Outcome {
        let device = self.kernel.device;
        let reachable = [&[device], &driver.devices[device].peers[..]].concat();
        let global = Global::new(&mut driver.memory, reachable, &self.parameters);
        let random = Random(self.seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let (step_limit, sectors) = (driver.settings.step_limit, driver.counts_sectors.then(Sectors::default));
        let mut machine = Machine { launch: self, global, random, instructions: 0, step_limit, sectors };
        let ran = machine.run();
        let sectors = machine.sectors.map_or(0, |sectors| sectors.count());
        // A race explains a fault better than the fault does.
        let (instructions, ordered) = (machine.instructions, machine.global.record(stamp));
        driver.count("instructions", instructions);
        driver.count("sectors", sectors);
        ordered.and(ran)
    }
}
