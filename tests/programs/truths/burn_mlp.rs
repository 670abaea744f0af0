//! Trains a perceptron with burn, in a custom loop with no annotations. Each step makes its batch on
//! the host and reads its loss back. The form `cached` makes the batch once, and `no_loss` reads nothing.

mod turns;

use burn::backend::{Autodiff, Cuda};
use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::{Linear, LinearConfig};
use burn::optim::{AdamConfig, GradientsParams, Optimizer};
use burn::prelude::*;
use burn::tensor::activation::relu;

type Gpu = Autodiff<Cuda<f32, i32>>;

const BATCH: usize = 256;
const FEATURES: usize = 512;
const HIDDEN: usize = 1024;

#[derive(Module, Debug)]
struct Mlp<B: Backend> {
    input: Linear<B>,
    hidden: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Mlp<B> {
    fn forward(&self, batch: Tensor<B, 2>) -> Tensor<B, 2> {
        self.output.forward(relu(self.hidden.forward(relu(self.input.forward(batch)))))
    }
}

#[inline(never)]
fn augment(seed: usize) -> Vec<f32> {
    (0..BATCH * FEATURES).map(|i| ((i + seed) as f32 * 0.37).sin() * (i as f32 * 1e-3).cos()).collect()
}

fn main() {
    let device = Default::default();
    let layer = |from, to| LinearConfig::new(from, to).init(&device);
    let mut model: Mlp<Gpu> = Mlp {
        input: layer(FEATURES, HIDDEN),
        hidden: layer(HIDDEN, HIDDEN),
        output: layer(HIDDEN, FEATURES),
    };
    let mut optimizer = AdamConfig::new().init();
    let (cached, mut seed) = (augment(0), 0);
    let mut step = |form: &str| {
        seed += 1;
        let values = if form == "cached" { cached.clone() } else { augment(seed) };
        let batch = Tensor::<Gpu, 2>::from_data(TensorData::new(values, [BATCH, FEATURES]), &device);
        let loss = MseLoss::new().forward(model.forward(batch.clone()), batch, Reduction::Mean);
        if form != "no_loss" {
            std::hint::black_box(loss.clone().into_scalar());
        }
        let gradients = GradientsParams::from_grads(loss.backward(), &model);
        model = optimizer.step(1e-3, model.clone(), gradients);
    };
    // The first steps compile the kernels.
    (0..3).for_each(|_| step("flawed"));
    for form in turns::forms() {
        turns::time_loop(60, || step(&form), || Gpu::sync(&device).expect("the GPU's work"));
    }
}
