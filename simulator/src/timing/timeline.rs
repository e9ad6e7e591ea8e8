//! Plays kernels and transfers against each other. Each engine runs its queue in order; while both
//! are busy they share the ports fairly.

use std::collections::VecDeque;

use super::cost::Cost;

#[derive(Clone, Copy)]
pub(super) enum Engine {
    Kernel,
    Dma,
}

struct Job {
    index: usize,
    /// The cycles left if it ran alone.
    remaining: f64,
    /// The share of each port's time that it needs to run at full speed.
    demand: [f64; 2],
}

impl Job {
    /// The fraction of full speed at which the job runs beside `other`.
    fn speed(&self, other: Option<&Job>) -> f64 {
        let Some(other) = other else { return 1.0 };
        let on_port = |port: usize| (1.0 - other.demand[port]).max(0.5) / self.demand[port];
        on_port(0).min(on_port(1)).min(1.0)
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    queues: [VecDeque<Job>; 2],
    /// The cycles charged to each job, in the order they were started.
    charged: Vec<f64>,
}

impl Timeline {
    pub fn start(&mut self, engine: Engine, cost: &Cost) {
        let remaining = cost.cycles();
        let demand = cost.ports.map(|load| load.busy_cycles / remaining);
        self.queues[engine as usize].push_back(Job {
            index: self.charged.len(),
            remaining,
            demand,
        });
        self.charged.push(0.0);
    }

    /// Lets time pass until `engine` has at most `left` unfinished jobs.
    pub fn wait(&mut self, engine: Engine, left: usize) {
        while self.queues[engine as usize].len() > left {
            self.finish_next_job();
        }
    }

    pub fn finish(mut self) -> Vec<f64> {
        self.wait(Engine::Kernel, 0);
        self.wait(Engine::Dma, 0);
        self.charged
    }

    fn finish_next_job(&mut self) {
        let running = [self.queues[0].front(), self.queues[1].front()];
        let speeds =
            [0, 1].map(|engine| running[engine].map_or(0.0, |job| job.speed(running[1 - engine])));
        let times = [0, 1].map(|engine| running[engine].map(|job| job.remaining / speeds[engine]));
        let first = match times {
            [Some(kernel), Some(dma)] => usize::from(dma < kernel),
            [kernel, _] => usize::from(kernel.is_none()),
        };
        let (Some(elapsed), Some(payer)) = (times[first], running[0].or(running[1])) else {
            return;
        };
        self.charged[payer.index] += elapsed;
        self.queues[first].pop_front();
        if let Some(other) = self.queues[1 - first].front_mut() {
            other.remaining -= elapsed * speeds[1 - first];
        }
    }
}
