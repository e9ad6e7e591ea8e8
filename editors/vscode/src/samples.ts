// Asks for a float model's calibration samples, and how they are prepared.

import * as vscode from "vscode";

/** Without `flags`, the user is asked for the numbers. */
type Choice = vscode.QuickPickItem & { flags?: string[] };

const OTHER: Choice = { label: "Other numbers…", description: "(x * scale - mean) / std" };
const ARRAY_RANGES: Choice[] = [{ label: "As they are", description: "prepared as in training", flags: [] }, OTHER];
const IMAGE_RANGES: Choice[] = [
  { label: "0 to 1", description: "x / 255", flags: ["--scale=1/255"] },
  { label: "-1 to 1", description: "x / 127.5 - 1", flags: ["--scale=1/127.5", "--mean=1"] },
  { label: "ImageNet's mean and deviation", description: "as in torchvision", flags: ["--scale=1/255", "--mean=0.485,0.456,0.406", "--std=0.229,0.224,0.225"] },
  { label: "0 to 255", description: "as they are", flags: [] },
  { ...OTHER, description: `${OTHER.description}, or blue first` },
];
const CHANNEL_ORDERS: Choice[] = [
  { label: "RGB", description: "or grey" },
  { label: "BGR", description: "as in OpenCV", flags: ["--bgr"] },
];
const FITS: Choice[] = [
  { label: "Crop", description: "the largest middle part with the input's proportions", flags: ["--resize=crop"] },
  { label: "Stretch", description: "the whole image", flags: ["--resize=stretch"] },
  { label: "Stretch to a size…", description: "for a model that leaves its size open" },
];

/** The flags of `avior quantize` that give the samples, or `undefined` if the user cancels. */
export async function pickSamples(model: vscode.Uri): Promise<string[] | undefined> {
  const places = await pickPlaces(vscode.Uri.joinPath(model, ".."));
  if (places === undefined) return undefined;
  const hasImages = (await Promise.all(places.map(holdsImages))).includes(true);
  const range = await pickRange(hasImages);
  const fit = range && (hasImages ? await pickFit() : []);
  return range && fit && [...range, ...fit, "--calibration", ...places.map((uri) => uri.fsPath)];
}

/** One array or folder for each input, in order. */
async function pickPlaces(folder: vscode.Uri): Promise<vscode.Uri[] | undefined> {
  const near = (await entriesOf(folder)).filter(([name, type]) => name.endsWith(".npy") || type & vscode.FileType.Directory);
  const [files, images] = ["Other arrays, one for each input…", "Another folder of samples…"];
  const picked = await vscode.window.showQuickPick([...near.map(([name]) => name), files, images], { placeHolder: "Calibrate with which samples?" });
  if (picked !== files && picked !== images) return picked === undefined ? undefined : [vscode.Uri.joinPath(folder, picked)];
  return vscode.window.showOpenDialog({ defaultUri: folder, canSelectMany: true, canSelectFiles: picked === files, canSelectFolders: picked === images });
}

/** None for a file. Like the program, this leaves hidden entries out. */
async function entriesOf(place: vscode.Uri): Promise<[string, vscode.FileType][]> {
  const entries = await vscode.workspace.fs.readDirectory(place).then((all) => all, () => []);
  return entries.filter(([name]) => !name.startsWith("."));
}

/** The first sample tells, since a folder may hold only one kind. */
async function holdsImages(place: vscode.Uri): Promise<boolean | undefined> {
  const entries = await entriesOf(place);
  const first = entries.find(([name]) => /\.(png|jpe?g|npy)$/i.test(name));
  if (first !== undefined) return !/\.npy$/i.test(first[0]);
  for (const [name] of entries.filter(([, type]) => type & vscode.FileType.Directory)) {
    const below = await holdsImages(vscode.Uri.joinPath(place, name));
    if (below !== undefined) return below;
  }
  return undefined;
}

async function pickRange(hasImages: boolean): Promise<string[] | undefined> {
  const placeHolder = hasImages ? "Which range of pixels was the model trained on?" : "How does the model take these values?";
  const picked = await vscode.window.showQuickPick(hasImages ? IMAGE_RANGES : ARRAY_RANGES, { placeHolder });
  if (picked === undefined || picked.flags) return picked?.flags;
  const flags = [];
  for (const [name, value] of [["scale", hasImages ? "1/255" : "1"], ["mean", "0"], ["std", "1"]] as const) {
    const numbers = await ask(`The ${name} in ${OTHER.description}`, value, isNumbers, "One number or fraction, or one for each channel with commas between");
    if (numbers === undefined) return undefined;
    flags.push(`--${name}=${numbers}`);
  }
  if (!hasImages) return flags;
  const order = await vscode.window.showQuickPick(CHANNEL_ORDERS, { placeHolder: "Which order of the channels?" });
  return order && [...flags, ...(order.flags ?? [])];
}

async function pickFit(): Promise<string[] | undefined> {
  const picked = await vscode.window.showQuickPick(FITS, { placeHolder: "How do images of another size fit the input?" });
  if (picked === undefined || picked.flags) return picked?.flags;
  const size = await ask("Height and width", "96x96", (text) => /^\d+x\d+$/.test(text), "Two whole numbers, such as 96x128");
  return size === undefined ? undefined : [`--resize=${size}`];
}

function isNumbers(text: string): boolean {
  return text.split(",").every((one) => /^[^/]+(\/[^/]+)?$/.test(one) && one.split("/").every((part) => Number.isFinite(Number(part))));
}

/** The answer, without spaces. */
async function ask(prompt: string, value: string, isValid: (text: string) => boolean, expected: string): Promise<string | undefined> {
  const tidy = (text: string): string => text.replace(/\s/g, "");
  const validateInput = (text: string): string | undefined => (isValid(tidy(text)) ? undefined : expected);
  const answer = await vscode.window.showInputBox({ prompt, value, validateInput, ignoreFocusOut: true });
  return answer && tidy(answer);
}
