//! From a node near a top to the top itself, with no derivatives.

use super::{Search, Summit, ZOOM, largest};
use crate::expr::AxisId;
use crate::project::peaks::Zone;
use crate::query::Result;

impl Search<'_> {
    /// A compass search from all the summits at once, which drops those that cannot reach the zone, or else
    /// the best.
    pub(super) fn narrow(&self, summits: &mut Vec<Summit>, zone: Option<Zone>) -> Result<()> {
        let axes = &self.axes;
        for _ in 0..if zone.is_some() { 64 } else { 40 } {
            if summits.len() <= usize::from(zone.is_none()) || axes.is_empty() {
                break;
            }
            let trials: Vec<Vec<f64>> = summits.iter().flat_map(|summit| self.around(summit, 1.0)).collect();
            let values = self.values(&trials)?;
            let best = summits.iter().map(|summit| summit.value).fold(f64::MIN, f64::max);
            let level = zone.map_or(best, |zone| zone.level(best));
            let mut results = trials.chunks(2 * axes.len()).zip(values.chunks(2 * axes.len()));
            summits.retain_mut(|summit| {
                let (trials, values) = results.next().expect("each summit has its trials");
                let (place, found) = largest(values);
                if found > summit.value {
                    (summit.point, summit.value) = (trials[place].clone(), found);
                    return true;
                }
                summit.steps.iter_mut().for_each(|step| *step /= 2.0);
                summit.value + values.iter().map(|value| summit.value - value).sum::<f64>() >= level
            });
        }
        summits.sort_by(|a, b| b.value.total_cmp(&a.value));
        Ok(())
    }

    /// The points so many steps away along each axis.
    pub(super) fn around(&self, summit: &Summit, steps: f64) -> Vec<Vec<f64>> {
        let moves = self.axes.iter().flat_map(|&axis| [(axis, -steps), (axis, steps)]);
        moves.map(|(axis, shift)| self.moved(&summit.point, &along(axis, &summit.steps), shift)).collect()
    }

    pub(super) fn polished(&self, summit: Summit) -> Result<Summit> {
        let steps = self.summit(summit.point.clone(), summit.value).steps;
        let summit = self.by_powell(summit, &steps)?;
        match self.kinks(&summit.point, &steps)? {
            kinks if kinks.len() > 1 => self.by_powell(self.along_crease(summit, &kinks, &steps)?, &steps),
            // A narrow curved ridge stalls the line searches as a crease does.
            _ if self.is_narrow(&summit, &steps)? => {
                Ok(Summit { crease_axes: 0, ..self.along_crease(summit, &self.axes, &steps)? })
            }
            _ => Ok(summit),
        }
    }

    /// Whether the top falls by much of its height within a step along several axes.
    fn is_narrow(&self, summit: &Summit, steps: &[f64]) -> Result<bool> {
        let around = self.values(&self.around(&Summit { steps: steps.to_vec(), ..summit.clone() }, 1.0))?;
        let is_steep = |sides: &&[f64]| sides.iter().all(|side| summit.value - side > 0.5 * summit.value.abs());
        Ok(around.chunks(2).filter(is_steep).count() > 1)
    }

    /// Powell's conjugate directions: the axes, then the net moves of the last few rounds.
    fn by_powell(&self, mut summit: Summit, steps: &[f64]) -> Result<Summit> {
        let axes = &self.axes;
        let mut moves: Vec<Vec<f64>> = Vec::new();
        for _ in 0..200 {
            let start = summit.clone();
            for direction in axes.iter().map(|&axis| along(axis, steps)).chain(moves.iter().cloned()) {
                self.climb(&mut summit, &direction)?;
            }
            summit.error = if axes.len() > 1 { summit.value - start.value } else { 0.0 };
            if summit.value - start.value <= self.noise(summit.value) || axes.len() == 1 {
                break;
            }
            moves.push(summit.point.iter().zip(&start.point).map(|(to, from)| to - from).collect());
            self.climb(&mut summit, &moves[moves.len() - 1])?;
            moves.drain(..moves.len().saturating_sub(axes.len() - 1));
        }
        Ok(summit)
    }

    /// The axes along which a top falls off to both sides like a kink or a jump, and not like a parabola.
    fn kinks(&self, point: &[f64], steps: &[f64]) -> Result<Vec<AxisId>> {
        let line =
            |&axis: &AxisId| [0.0, -1e-4, 1e-4, -1e-5, 1e-5].map(|shift| self.moved(point, &along(axis, steps), shift));
        let values = self.values(&self.axes.iter().flat_map(line).collect::<Vec<_>>())?;
        let is_kink = |v: &[f64]| {
            let [far, near] = [1, 3].map(|k| (v[0] - v[k]).min(v[0] - v[k + 1]));
            near > 100.0 * self.noise(v[0]) && 30.0 * near > far
        };
        Ok(self
            .axes
            .iter()
            .zip(values.chunks(5))
            .filter(|(_, values)| is_kink(values))
            .map(|(&axis, _)| axis)
            .collect())
    }

    /// On an oblique crease every line search stalls. Gelfand's ravine method steps off it along one axis, and climbs
    /// back along another.
    fn along_crease(&self, mut summit: Summit, kinks: &[AxisId], steps: &[f64]) -> Result<Summit> {
        let mut reach = 1.0;
        for _ in 0..400 {
            let before = summit.value;
            for (&axis, shift) in self.axes.iter().flat_map(|axis| [(axis, reach), (axis, -reach)]) {
                let point = self.moved(&summit.point, &along(axis, steps), shift);
                let mut trial = Summit { point, value: f64::NEG_INFINITY, ..summit.clone() };
                let back = kinks.iter().cycle().skip(kinks.partition_point(|&other| other <= axis)).copied().next();
                self.climb(&mut trial, &along(back.expect("a crease has axes"), steps))?;
                summit = if trial.value > summit.value { trial } else { summit };
            }
            reach *= if summit.value - before > 16.0 * self.noise(summit.value) { 2.0 } else { 0.125 };
            if reach < 1e-12 {
                break;
            }
        }
        Ok(Summit { crease_axes: kinks.len(), ..summit })
    }

    /// The rounding error in a value, to which each axis adds its share.
    fn noise(&self, value: f64) -> f64 {
        4.0 * self.axes.len() as f64 * f64::EPSILON * value.abs()
    }

    /// A line search that needs no derivative, so that it finds a kink or a jump as well as a smooth top.
    fn climb(&self, summit: &mut Summit, direction: &[f64]) -> Result<()> {
        let mut reach = 1.0;
        for _ in 0..40 {
            let shift = |i: usize| reach * (i as f64 / ZOOM as f64 - 1.0);
            let trials: Vec<_> = (0..=2 * ZOOM).map(|i| self.moved(&summit.point, direction, shift(i))).collect();
            let values = self.values(&trials)?;
            let (place, found) = largest(&values);
            let improved = found > summit.value;
            if improved {
                (summit.point, summit.value) = (trials[place].clone(), found);
            }
            let flat = values.iter().all(|value| summit.value - value <= 16.0 * self.noise(summit.value));
            reach *= if improved && place % (2 * ZOOM) == 0 { ZOOM as f64 } else { 1.0 / ZOOM as f64 };
            if flat || reach < 1e-15 {
                break;
            }
        }
        Ok(())
    }

    fn moved(&self, point: &[f64], direction: &[f64], shift: f64) -> Vec<f64> {
        let each = point.iter().zip(direction).zip(&self.ranges);
        each.map(|((x, direction), &(low, high))| (x + shift * direction).clamp(low, high)).collect()
    }
}

fn along(axis: AxisId, steps: &[f64]) -> Vec<f64> {
    (0..steps.len()).map(|other| if other == axis { steps[axis] } else { 0.0 }).collect()
}
