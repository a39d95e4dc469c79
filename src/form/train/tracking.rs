//! Follows a narrow feature in a function of a field, in one axis.
//!
//! A descent moves such a feature to wherever the nodes miss it. So the nodes are made dense everywhere, which costs no
//! unknowns, and the pieces are cut anew at the feature's contours until those stay put: a moving mesh.

use super::Trains;
use super::stage::Stage;
use crate::basis::Basis;

/// The most nodes at first, since a descent that missed a feature has made it narrower; and then, since Gauss rules of
/// more take seconds to make.
const MOST_NODES: [usize; 2] = [1000, 4000];
/// After its first move a feature stays near its cuts, where Gauss nodes crowd, so they may be this much sparser.
const THINNING: usize = 4;
/// A contour stays put if a cut is within this share of the way to the next contour.
const STRAY: f64 = 0.25;
/// A wall whose conductivity has a peak of 100 needs five moves.
const MOST_MOVES: usize = 12;
/// The degrees after the first moves; each later one adds 1. Newton's steps creep on the first, so that must be cheap.
/// Below the last, the cuts hold the feature back.
const DEGREES: [usize; 3] = [4, 7, 10];
/// Least squares that fails on this many meshes moves the feature by only its own width on each.
const MOST_FAILURES: usize = 4;

pub enum Move {
    /// From the guess, with more nodes. What was found without them is no start.
    Restart,
    To(Vec<Basis>),
}

#[derive(Default)]
pub struct Tracking {
    /// So many nodes show the feature anywhere. None are needed until one has been missed.
    nodes: usize,
    moves: usize,
    failures: usize,
}

impl Tracking {
    /// The fewest nodes for a level.
    pub fn nodes(&self) -> usize {
        self.nodes / if self.moves > 1 { THINNING } else { 1 }
    }

    /// The loosest accuracy for a level: a step that is taken on trust must not cross the feature.
    pub fn accuracy(&self) -> f64 {
        super::FIRST_ACCURACY / self.nodes as f64
    }

    pub fn is_lost(&self) -> bool {
        self.failures >= MOST_FAILURES
    }
}

impl Trains<'_> {
    /// How to solve again, if this stage has not caught a feature.
    pub(super) fn track(&mut self, stage: &Stage) -> Option<Move> {
        let ([first], [solution], None) = (&self.setup.bases[..], &stage.solutions[..], self.options.degree) else {
            return None;
        };
        let (functions, stopped) = (self.statement.functions(), || self.control.stopped());
        let (Tracking { nodes, moves, failures }, basis) = (&mut self.tracking, &solution.windows[0].bases[0]);
        if *moves == 0
            && let Some(unseen) = functions.unseen(solution, &stopped).filter(|it| it.error > self.tolerance)
        {
            let needed = ((2.0 * basis.length() / unseen.width) as usize).min(MOST_NODES[usize::from(*nodes > 0)]);
            if needed > *nodes {
                *nodes = needed;
                return Some(Move::Restart);
            }
        }
        (*nodes > 0).then_some(())?;
        *failures += usize::from(stage.found.has_violation() && stage.found.change > super::FIRST_ACCURACY);
        (*moves < MOST_MOVES && *failures < MOST_FAILURES).then_some(())?;
        let mut contours = functions.contours(solution, &stopped).ok()?;
        let narrowest = 0.1 * basis.length() / *nodes as f64;
        contours.dedup_by(|next, last| *next - *last < narrowest);
        let has_strayed = |index: usize| {
            let (place, piece) = (contours[index], basis.pieces[basis.locate(contours[index])]);
            let beside = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|other| contours.get(other));
            let gap = beside.map(|other| (other - place).abs()).fold(basis.length(), f64::min);
            (place - piece.low).min(piece.high - place) > STRAY * gap
        };
        (0..contours.len()).any(has_strayed).then_some(())?;
        let mut moved = first.clone();
        contours.iter().for_each(|&place| super::setup::cut(&mut moved, place, narrowest));
        let least = DEGREES.get(*moves).map_or_else(|| DEGREES[2] + *moves - 2, |degree| *degree);
        for piece in &mut moved.pieces {
            // The data need at most the root of a part's share of their degree.
            let share = piece.width() / first.pieces[first.locate(piece.global(0.0))].width();
            *piece = piece.with_degree(least.max((share.sqrt() * piece.degree as f64).ceil() as usize));
        }
        *moves += 1;
        Some(vec![moved]).filter(|bases| super::setup::too_fine(bases, 1).is_none()).map(Move::To)
    }
}
